# docker build -t gputally .
# The NVIDIA container runtime brings the driver; docs/kubernetes.md says how to run the image.

FROM debian:12-slim AS build
WORKDIR /src
COPY scripts scripts
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && scripts/setup build
COPY . .
RUN cmake --preset default \
    && cmake --build --preset default \
    && cmake --install build --strip --prefix /opt/gputally

FROM debian:12-slim
COPY --from=build /opt/gputally /opt/gputally
RUN install -d -o 19835 -g 19835 /run/gputally /var/lib/gputally
# "compute" brings libcuda, which the CUDA probe and `gputally test` need.
ENV PATH=/opt/gputally/bin:$PATH \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=utility,compute
# Not "nobody": in the host's PID namespace it could signal the other processes of that user.
USER 19835:19835
EXPOSE 19835
ENTRYPOINT ["gputally"]
CMD ["serve"]
