"""Learning from what people do. Events are counted as they come, and a small network weighs the counts.

Start with behaviour.py, the interface, and tables.py, which has what is counted and its limits.

    An event     intake.py and users.py screen it; counting.py and links.py count it
    A request    asking.py runs candidates.py, similar.py and features.py in a workspace.py;
                 network.py scores the candidates, and newcomers.py adds new items
    Training     questions.py makes examples of the events, for network.py
"""

from bandwood.behaviour.asking import Suggestions
from bandwood.behaviour.behaviour import Behaviour

__all__ = ["Behaviour", "Suggestions"]
