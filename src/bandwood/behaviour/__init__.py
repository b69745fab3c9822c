"""Learning from what people do. Events are counted as they come, and a small network weighs the counts.

behaviour.py    the interface
tables.py       what is counted, and its limits
counting.py     one event into the tables; links.py, users.py and duplicates.py keep a table each
candidates.py   a request's candidates, from the sources in similar.py and the tables
features.py     what the ranker is told of each candidate
ranker.py       the network, and its training
"""

from bandwood.behaviour.behaviour import Behaviour, Suggestions

__all__ = ["Behaviour", "Suggestions"]
