"""python -m tests.bank [ASSIGNMENT...] [--only EXERCISE]... [--mutants] [--seeds N]"""

import argparse
import logging
import sys
from collections import Counter

from tests.bank import try_bank
from tests.bank.mutants import try_mutants
from tests.support import ASSIGNMENTS

parser = argparse.ArgumentParser(description="Grade the answer bank, and list every unfair mark.")
parser.add_argument("assignments", nargs="*", default=ASSIGNMENTS)
parser.add_argument("--only", metavar="EXERCISE", action="append")
parser.add_argument("--mutants", action="store_true", help="mutate the solutions instead")
parser.add_argument("--seeds", type=int, default=1, help="how many draws of the hidden inputs")
parser.add_argument("--first-seed", type=int, default=0)
arguments = parser.parse_args()
logging.getLogger("nncourse").setLevel(logging.ERROR)

seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
total, faults = Counter(), 0
for assignment in arguments.assignments:
    trial = (try_mutants if arguments.mutants else try_bank)(assignment, arguments.only, seeds)
    print(
        *trial.faults, f"{assignment}: {dict(trial.counts)}, {len(trial.faults)} faults", sep="\n"
    )
    total.update(trial.counts)
    faults += len(trial.faults)
print(f"all: {dict(total)}, {faults} faults")
sys.exit(bool(faults))
