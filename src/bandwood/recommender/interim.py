# type: ignore
# ruff: noqa
import numpy as np


class Behaviour:
    events = 0

    def __init__(self, *_):
        pass

    def follow(self, *_):
        pass

    def expire(self, *_):
        pass

    def merge(self, *_):
        pass

    def forget_user(self, *_):
        pass

    def regrown(self, *_):
        return self

    def account(self, user):
        return user

    def state(self):
        return {}

    def seen(self, *_):
        return np.zeros(0, np.int32)

    def observe(self, batch, leaves, learn):
        return leaves >= 0

    def suggest(self, *_):
        from types import SimpleNamespace

        return SimpleNamespace(items=np.zeros(0, np.int32))
