FROM python:3.11.16-slim-bookworm AS serving
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY shared shared
COPY services services
COPY migrations migrations
RUN pip install --no-cache-dir --constraint constraints.txt '.[mqtt,opcua]' \
    && useradd --uid 10001 --create-home --home-dir /var/lib/toolwear toolwear
# Compiled loops, kept from one start to the next. The installed package is read-only.
ENV NUMBA_CACHE_DIR=/var/lib/toolwear/compiled
USER 10001:10001
WORKDIR /var/lib/toolwear
ENTRYPOINT ["toolwear"]

FROM serving AS training
USER root
RUN cd /source && pip install --no-cache-dir --constraint constraints.txt '.[train]'
USER 10001:10001
