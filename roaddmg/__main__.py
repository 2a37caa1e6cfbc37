"""`python -m roaddmg`, which is how `torchrun` starts it."""

from roaddmg.cli.main import main

main()
