"""What a flow runs on: Prefect's cache and retries, the private server, Dask and progress."""
