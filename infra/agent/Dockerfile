# One image for the command, the hub and the agent. Build it from the root of a checkout:
#   docker build --file infra/agent/Dockerfile --tag fermata .

FROM node:24-bookworm-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
# Fermata, and the makers' releases of helm, sops and kustomize, each verified against its published checksum.
RUN npx tsx infra/install.ts /out

FROM node:24-bookworm-slim
# helm and sops need the system's certificates. Each helm run leaves a watchdog to be reaped, which tini does.
# A checkout that is mounted, or that a CI runner has made, belongs to another user.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && git config --system safe.directory '*'
COPY --from=build /out/ /opt/fermata/
ENV PATH=$PATH:/opt/fermata/bin
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["tini", "--", "fermata"]
CMD ["--help"]
