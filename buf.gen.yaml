version: v2
clean: true
plugins:
  - local: protoc-gen-ts_proto
    out: proto/gen
    strategy: all
    opt:
      - forceLong=bigint
      - outputServices=grpc-js
      - esModuleInterop=true
      - importSuffix=.js
      - env=node
      - exportCommonSymbols=false
      - useExactTypes=false
      - annotateFilesWithVersion=false
