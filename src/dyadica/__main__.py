from dyadica.cli import main

main()
