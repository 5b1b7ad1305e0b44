"""`mvcnn serve`: TF Serving's REST API, on uvicorn and Starlette.

`running` listens and `routes` answers. `bodies` receives a request, and `requests` finds its texts.
They go to the model that `watching` keeps current, and `signature` shapes the answer as the
SavedModel's.
"""
