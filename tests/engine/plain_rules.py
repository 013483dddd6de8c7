"""The rules of docs/rules.md in plain Python, sharing no code with the engine."""

import math
from fractions import Fraction

DIRECTIONS = [(0, 0), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)]


def sight_offsets(sight):
    """Nearer rings first, and in a ring by the compass bearing."""
    span = range(-sight, sight + 1)
    around = [(dx, dy) for dx in span for dy in span if dx or dy]
    return sorted(around, key=lambda d: (max(map(abs, d)), math.atan2(d[0], -d[1]) % math.tau))


class PlainWorld:
    def __init__(self, config, starts):
        self.config = config
        rows = config.map.split("|")
        self.width, self.height = len(rows[0]), len(rows)
        self.ground = {(x, y): cell for y, row in enumerate(rows) for x, cell in enumerate(row)}
        self.food = {cell for cell, symbol in self.ground.items() if symbol == "F"}
        self.eaten = []  # (the step at whose end it is back, where it was)
        self.position = list(starts)
        self.energy = [config.initial_energy] * len(starts)
        self.alive = set(range(len(starts)))
        self.time = 0
        self.last_action = [None] * len(starts)
        self.past = [[] for _ in starts]  # each forager's earlier features, newest first

    def beside(self, forager, dx, dy):
        x, y = self.position[forager][0] + dx, self.position[forager][1] + dy
        return (x % self.width, y % self.height) if self.config.wrap else (x, y)

    def staffed(self, cell):
        return any(self.position[forager] == cell for forager in self.alive)

    def move(self, forager, direction):
        """Play one move, and give its outcome, fitness and change in energy."""
        config, target = self.config, self.beside(forager, *DIRECTIONS[direction])
        ground = self.ground.get(target)
        if direction == 0:
            outcome = "food" if config.graze and target in self.food else "nomove"
        elif ground is None or (ground == "O" and not config.soft_obstacles):
            outcome = "blocked"
        elif self.staffed(target):
            outcome = "staffed"
        else:
            outcome = "blocked" if ground == "O" else "food" if target in self.food else "moved"
            self.position[forager] = target

        fitness = getattr(config, f"fitness_{outcome}")
        change = getattr(config, f"energy_{outcome}") * (1 if outcome == "food" else -1)
        self.energy[forager] += change
        if outcome == "food":
            self.food.remove(target)
            if config.respawn_food:
                self.eaten.append((self.time + config.respawn_delay, target))
            if config.end_on_food:
                self.alive.discard(forager)
        if config.drop_agents and self.energy[forager] <= 0:
            fitness += config.fitness_dead
            self.alive.discard(forager)
        return outcome, fitness, change

    def step(self, actions, order):
        """Give each forager's outcome, fitness and reward. `regrow` then ends the step."""
        config = self.config
        for forager in order:
            if config.history:
                past = [self.features(forager), *self.past[forager]]
                self.past[forager] = past[: config.history]
            self.last_action[forager] = actions[forager]
        moves = {forager: self.move(forager, config.moves[actions[forager]]) for forager in order}
        rewards = {i: move[1 if config.reward == "fitness" else 2] for i, move in moves.items()}
        if config.team_reward:
            rewards = dict.fromkeys(rewards, sum(rewards.values()) / len(rewards))
        return {forager: (*moves[forager][:2], rewards[forager]) for forager in moves}

    def regrow(self, food):
        """End the step with food on these cells, and say whether the rules allow that."""
        due = [cell for when, cell in self.eaten if when == self.time]
        allowed = self._can_become(self.food, due, food)
        self.eaten = [(when, cell) for when, cell in self.eaten if when > self.time]
        self.food, self.time = set(food), self.time + 1
        return allowed

    def _can_become(self, before, due, after):
        if self.config.static_food or not due:
            return before | set(due) == after
        vacant = {cell for cell, symbol in self.ground.items() if symbol != "O"} - before
        return any(
            self._can_become(before | {cell}, due[:i] + due[i + 1 :], after)
            for i, origin in enumerate(due)
            for cell in (vacant - {origin} or {origin}) & after
        )

    def code(self, cell):
        if self.staffed(cell):
            return 3
        return 0 if self.ground.get(cell, "O") == "O" else 2 if cell in self.food else 1

    def features(self, forager):
        """What a forager observes now, each as (value, how many values there are)."""
        config, features = self.config, []
        if "neighbours" in config.observe:
            offsets = sight_offsets(config.sight)
            features += [(self.code(self.beside(forager, *offset)), 4) for offset in offsets]
        if "position" in config.observe:
            x, y = self.position[forager]
            features += [(x + 1, self.width + 1), (y + 1, self.height + 1)]
        if "energy" in config.observe:
            level = math.ceil(Fraction(8 * self.energy[forager], config.initial_energy))
            features += [(min(max(level, 1), 8), 9)]
        if "last_action" in config.observe:
            action = self.last_action[forager]
            features += [(0 if action is None else action + 1, len(config.moves) + 1)]
        return features

    def observation(self, forager):
        config, now, past = self.config, self.features(forager), self.past[forager]
        before_the_start = [(0, size) for _, size in now] * (config.history - len(past))
        features = [*now, *(feature for earlier in past for feature in earlier), *before_the_start]
        if config.one_hot:
            return [int(i == value) for value, size in features for i in range(size)]
        return [value for value, _ in features]
