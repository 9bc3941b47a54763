from hivemind.cli.hmc import main

if __name__ == "__main__":
    raise SystemExit(main())
