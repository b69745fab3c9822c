"""Learning from what people do. Events are counted as they come, and a small network weighs the counts.

Start with behaviour.py, the interface, and tables.py, which has what is counted and its limits.

    An event     intake.py and users.py screen it; counting.py and links.py count it
    A request    asking.py runs candidates.py, similar.py and features.py in a workspace.py;
                 ranker.py scores the candidates, and newcomers.py adds new items
    Training     questions.py makes examples of the events, for ranker.py
"""

from bandwood.behaviour.behaviour import Behaviour, Suggestions

__all__ = ["Behaviour", "Suggestions"]
