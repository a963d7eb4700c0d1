# 'make dist' fills build/stage and sets ARCH and VERSION.
name: rankbind
arch: ${ARCH}
version: ${VERSION}
section: science
maintainer: The rankbind authors
license: MIT
description: Gives each MPI rank its own GPU and the cores next to it
contents:
  - {src: build/stage/usr/bin/rankbind, dst: /usr/bin/rankbind}
  - {src: build/stage/usr/share, dst: /usr/share}
