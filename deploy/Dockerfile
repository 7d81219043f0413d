# From the repository's root: docker build --file deploy/Dockerfile --tag runfacts .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release --bin runfacts && cp target/release/runfacts /runfacts

FROM debian:bookworm-slim
RUN useradd --system --uid 10001 runfacts && install --directory --owner runfacts --mode 700 /var/lib/runfacts
COPY --from=build /runfacts /usr/local/bin/runfacts
USER 10001
# On these addresses the server starts only once a key exists: run `key create` first.
ENV RUNFACTS_DATA=/var/lib/runfacts RUNFACTS_LISTEN=0.0.0.0:4318 RUNFACTS_GRPC_LISTEN=0.0.0.0:4317
VOLUME /var/lib/runfacts
EXPOSE 4317 4318
ENTRYPOINT ["runfacts"]
CMD ["serve"]
