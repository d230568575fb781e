"""The names under which the plugin works."""

import logging

from .._adapters.settings import Host

HOST = Host("MemOS", "memos", "MOS_DEDUP_", logging.getLogger(__package__))
