from scout.tier import main

main()
