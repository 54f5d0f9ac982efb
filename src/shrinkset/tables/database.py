"""The in-memory DuckDB database that holds a file's cells."""

import duckdb

Connection = duckdb.DuckDBPyConnection


def connect() -> Connection:
    """A database that fetches no extension and leaves no file behind."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    connection.execute("SET enable_external_file_cache = false")
    return quiet(connection)


def quiet(connection: Connection) -> Connection:
    return connection.execute("SET enable_progress_bar = false")


def literal(text: str) -> str:
    """`text` as an SQL string."""
    return "'" + text.replace("'", "''") + "'"
