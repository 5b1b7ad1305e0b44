"""Trains the default model of the checkout that is on `PYTHONPATH`, by the public interface alone.

It answers each task on standard input with a line of labels and seconds, all as JSON.
"""

import json
import logging
import sys
import time

import keras

import zoo

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for line in sys.stdin:
        task, started = json.loads(line), time.process_time()
        texts, labels = task["texts"] or None, task["labels"] or None
        model = zoo.build(
            "mvcnn_plus", labels=None if texts else task["classes"], seed=task["seed"]
        )
        model.fit(texts, labels, verbose=0, **task["options"])
        seconds = time.process_time() - started
        print(json.dumps([model.classify(task["questions"]), seconds]), flush=True)
        keras.utils.clear_session()
