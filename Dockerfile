FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# Linked statically, so that the image needs no libc.
RUN cargo rustc --profile dist --locked --package argo-wait --bin argo-wait -- -C target-feature=+crt-static \
    && install -D target/dist/argo-wait /rootfs/usr/local/bin/argo-wait \
    && install -D -m 644 LICENSE /rootfs/LICENSE \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /rootfs/etc/ssl/certs/ca-certificates.crt

FROM scratch
LABEL org.opencontainers.image.title="argo-wait" \
      org.opencontainers.image.description="Wait until Argo CD Applications and Argo Rollouts are really running" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rootfs/ /
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/argo-wait"]
CMD ["controller"]
