# For rattler-build, against conda-forge's SYCL runtime. `make conda` builds it and tries it.
# `runtime` and `python` come from variants.yaml.
context:
  # Each year's releases share a libsycl: number 8 in 2025, and 9 in 2026.
  libsycl: ${{ (runtime[:4] | int) - 2017 }}

package:
  name: dpx-sycl
  version: 0.2.0+sycl${{ libsycl }}

source:
  path: ..

build:
  number: 0
  script:
    - export CMAKE_ARGS="$CMAKE_ARGS -DDPX_RUNTIME_RELEASE=${{ runtime[:6] }}.*"
    - DPX_SYCL_ROOT=$PREFIX $PYTHON -m pip install . --no-deps --no-build-isolation -v

requirements:
  build:
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.22
    - ninja
  host:
    - python
    - pip
    - setuptools >=77
    - scikit-build >=0.19
    - cython >=3.1
    - intel-sycl-rt ==${{ runtime }}
  run:
    - python
    - numpy >=2.1
    - py-rattler >=0.26
    - ${{ pin_compatible('intel-sycl-rt', upper_bound='x') }}
    - intel-opencl-rt ${{ runtime[:4] }}.*

tests:
  - script:
      - python -m dpx doctor
      - python -m dpx demo

about:
  summary: SYCL devices, queues, memory and arrays, shared by Python and native extensions
  license: Apache-2.0
  license_file: LICENSE
