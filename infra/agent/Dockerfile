# The pull agent. Build it from the root of a checkout:
#   docker build --file infra/agent/Dockerfile --tag fermata-agent .

FROM node:24-bookworm-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
RUN npx tsx scripts/build.ts /out/app \
 && rm -r /out/app/functions \
 && echo '{"type": "module"}' > /out/app/package.json
# The makers' releases of helm, sops and kustomize, each verified against its published checksum.
RUN npx tsx infra/agent/install-programs.ts /out/bin

FROM node:24-bookworm-slim
# helm and sops need the system's certificates. Each helm run leaves a watchdog to be reaped, which tini does.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates tini \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/bin/ /usr/local/bin/
COPY --from=build /out/app/ /opt/fermata/
USER 1000:1000
ENTRYPOINT ["tini", "--", "node", "/opt/fermata/fermata.js"]
CMD ["agent", "--help"]
