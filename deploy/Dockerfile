# From the repository's root: docker build --file deploy/Dockerfile --tag troth:0.2.0 .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY contracts contracts
COPY libs libs
COPY services services
RUN uv venv /opt/troth \
 && uv pip install --python /opt/troth/bin/python --no-cache --compile-bytecode \
      --constraints requirements.lock ".[dask]"
# What no service imports: the installer of `troth up`'s servers, Arrow's RPC, headers and tests.
RUN uv pip uninstall --python /opt/troth/bin/python py-rattler \
 && cd /opt/troth/lib/python3.11/site-packages \
 && rm -r pyarrow/include pyarrow/*flight* \
 && find llvmlite numba pyarrow scipy sklearn -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp troth \
 && install -d -o troth -g troth /var/lib/troth/blobs /var/lib/troth/nats
COPY --from=build /opt/troth /opt/troth
# Kernels are compiled for the processor that runs them, so at start and not here.
ENV PATH=/opt/troth/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
EXPOSE 8470 9464
ENTRYPOINT ["troth"]
CMD ["--help"]
