"""What every learner shares: settings, the run folder, the loop and evaluation."""
