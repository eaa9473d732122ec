# CPU:  docker build -t steadygraph .
# CUDA: docker build -t steadygraph:cuda --build-arg ACCELERATOR=cuda .
# That needs a Turing or later GPU and driver 580. For older ones, ACCELERATOR=cu126.

# Any Debian or Ubuntu whose `python` is 3.11 or later and has the venv module.
ARG BASE=python:3.11-slim-bookworm

FROM $BASE AS build
ARG ACCELERATOR=cpu
# pip's options for finding the CPU build of torch, which is not on PyPI.
ARG CPU_TORCH_FROM="--index-url https://download.pytorch.org/whl/cpu"
ARG TORCH_INDEX=https://download.pytorch.org/whl
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
RUN python -m venv /opt/venv

# torch is most of the image, so it has a layer that a change of the source does not rebuild.
# A CUDA build brings the CUDA libraries with it; the host provides only the driver.
COPY constraints.txt ./
RUN case "$ACCELERATOR" in \
        cpu) pip install -c constraints.txt --no-deps $CPU_TORCH_FROM torch ;; \
        cuda) pip install -c constraints.txt torch ;; \
        cu[0-9]*) pip install -c constraints.txt --extra-index-url "$TORCH_INDEX/$ACCELERATOR" \
            "$(grep ^torch== constraints.txt)+$ACCELERATOR" ;; \
        *) echo "ACCELERATOR is cpu, cuda, or a CUDA build of torch such as cu126" >&2; exit 1 ;; \
    esac

COPY . ./
RUN pip install -c constraints.txt ".[postgres,s3,text]"

FROM $BASE
# Numba's threads run on OpenMP.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home steadygraph \
    && install -d -m 700 -o steadygraph -g steadygraph /data /files
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH STEADYGRAPH_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
USER 10001
WORKDIR /home/steadygraph
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz', timeout=8)"]
ENTRYPOINT ["steadygraph"]
# This address needs STEADYGRAPH_API_KEYS.
CMD ["serve", "--host", "0.0.0.0"]
