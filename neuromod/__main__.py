from neuromod.cli import main

main()
