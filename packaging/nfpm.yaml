name: muster
version: ${VERSION}
arch: ${ARCH}
section: net
maintainer: The Muster project
description: Service discovery, health checks, DNS and a key/value store, compatible with Consul
contents:
  - src: dist/stage/muster
    dst: /usr/bin/muster
  - src: packaging/muster.service
    dst: /usr/lib/systemd/system/muster.service
    file_info: {mode: 0644}
  - src: packaging/muster.hcl
    dst: /etc/muster.d/muster.hcl
    type: config|noreplace
    file_info: {mode: 0644}
  - src: docs
    dst: /usr/share/doc/muster
    type: tree
  - src: dist/stage/THIRD_PARTY_LICENSES.txt
    dst: /usr/share/licenses/muster/THIRD_PARTY_LICENSES.txt
    file_info: {mode: 0644}
scripts:
  postinstall: packaging/postinstall
  preremove: packaging/preremove
