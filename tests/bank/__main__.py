"""python -m tests.bank [ASSIGNMENT...] [--only EXERCISE] [--mutants]"""

import argparse
import logging
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.bank import try_bank
from tests.bank.mutants import try_mutants
from tests.support import ASSIGNMENTS

parser = argparse.ArgumentParser(description="Grade the answer bank, and list every unfair mark.")
parser.add_argument("assignments", nargs="*", default=ASSIGNMENTS)
parser.add_argument("--only", metavar="EXERCISE")
parser.add_argument("--mutants", action="store_true", help="mutate the solutions instead")
arguments = parser.parse_args()
logging.getLogger("nncourse").setLevel(logging.ERROR)

total, faults = Counter(), 0
for assignment in arguments.assignments:
    with tempfile.TemporaryDirectory() as folder:
        attempt = try_mutants if arguments.mutants else try_bank
        trial = attempt(assignment, Path(folder), arguments.only)
    print(*trial.faults, f"{assignment}: {trial.counts}, {len(trial.faults)} faults", sep="\n")
    total.update(trial.counts)
    faults += len(trial.faults)
print(f"all: {dict(total)}, {faults} faults")
sys.exit(bool(faults))
