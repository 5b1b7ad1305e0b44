"""`mvcnn serve`: TF Serving's REST API, on uvicorn and Starlette.

`running` listens, `connections` holds clients to the limits, `hosts` turns web pages away, and
`routes` answers. `bodies` receives a request, `lanes` gives it its turn, and `requests` finds its
texts. They go to the model that `watching` keeps current, and `signature` shapes the answer as the
SavedModel's.
"""
