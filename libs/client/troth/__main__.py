from troth.cli.main import as_a_process

if __name__ == "__main__":
    as_a_process()
