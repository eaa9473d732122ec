from steadygraph.cli.main import main

main()
