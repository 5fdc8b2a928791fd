FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/millbeck-cli --root /built

FROM debian:bookworm-slim
# The certificates are for TLS to brokers and registries.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/millbeck millbeck \
    && install --directory --owner millbeck --group millbeck /var/lib/millbeck
COPY --from=build /built/bin/millbeck /usr/local/bin/millbeck
COPY LICENSE /usr/share/doc/millbeck/LICENSE

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/millbeck
VOLUME /var/lib/millbeck
EXPOSE 8088
ENTRYPOINT ["millbeck"]
CMD ["server", "--listen", "0.0.0.0:8088", "--data-dir", "/var/lib/millbeck"]
