FROM node:26-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY client client
COPY examples examples
COPY migrations migrations
COPY proto proto
COPY server server
# valibot names TypeScript as an optional peer, which would otherwise keep the compiler in the image.
RUN npm run build && npm prune --omit=dev --legacy-peer-deps --ignore-scripts

FROM node:26-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/migrations migrations
COPY --from=build /app/proto proto
RUN ln -s /app/dist/server/cli/main.js /usr/local/bin/ticketd
ENV NODE_ENV=production TICKETD_LISTEN=0.0.0.0:50051 TICKETD_HTTP_LISTEN=0.0.0.0:9090
# V8 would let the young generation grow to 128 MB, and collects the old one sooner under a limit.
ENV NODE_OPTIONS="--max-semi-space-size=16 --max-old-space-size=1024"
# The user "node", by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 50051 9090
ENTRYPOINT ["ticketd"]
CMD ["serve"]
