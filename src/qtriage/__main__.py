from qtriage.cli import main

if __name__ == "__main__":
    main()
