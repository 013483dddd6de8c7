"""The learners that are written in torch, on the public interface alone."""
