"""Times the first steps in a new process: `python -m benchmarks.first_call NAMESPACE`."""

import importlib
import json
import sys
import time


def main():
    marks = [time.perf_counter()]
    xp = importlib.import_module(sys.argv[1])
    marks.append(time.perf_counter())
    numbers = list(range(-500, 500))
    x = xp.asarray(numbers)
    x.sycl_queue.wait()
    marks.append(time.perf_counter())
    result = x % 347
    result.sycl_queue.wait()
    marks.append(time.perf_counter())
    if xp.asnumpy(result).tolist() != [number % 347 for number in numbers]:
        raise AssertionError(f"{sys.argv[1]} gave a wrong result")
    steps = zip(("import", "array", "call"), marks, marks[1:], strict=False)
    print(json.dumps({name: end - start for name, start, end in steps}))


if __name__ == "__main__":
    main()
