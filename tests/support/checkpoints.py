class Shelf:
    """Checkpoints in memory, saved at every epoch."""

    def __init__(self):
        self.states = {}
        self.saves = 0

    def due(self):
        return True

    def save(self, key, state):
        self.states[key] = state
        self.saves += 1

    def load(self, key):
        return self.states.get(key)
