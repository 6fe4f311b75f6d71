"""Last-level-cache domains, and the placement of threads under them. Moving threads needs Linux."""

from cubectl.llc.choice import Choice, choose_domain
from cubectl.llc.cpulist import format_cpu_list, parse_cpu_list
from cubectl.llc.follower import Follower, FollowEvent, FollowOptions
from cubectl.llc.model import Domain, Gpu, Topology
from cubectl.llc.rule import Settling
from cubectl.llc.sysfs import read_topology

__all__ = [
    "Choice",
    "Domain",
    "FollowEvent",
    "FollowOptions",
    "Follower",
    "Gpu",
    "Settling",
    "Topology",
    "choose_domain",
    "format_cpu_list",
    "parse_cpu_list",
    "read_topology",
]
