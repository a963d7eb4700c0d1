<?xml version="1.0" encoding="UTF-8"?>
<topology>
  <object type="Machine" os_index="0" cpuset="0x0000000f">
    <distances nbobjs="2" relative_depth="1" latency_base="10.000000">
      <latency value="1.000000"/><latency value="4.000000"/>
      <latency value="4.000000"/><latency value="1.000000"/>
    </distances>
    <object type="NUMANode" os_index="0" cpuset="0x00000003">
      <object type="Socket" os_index="0" cpuset="0x00000003">
        <object type="Cache" cpuset="0x00000001" depth="3"><object type="PU" os_index="0" cpuset="0x00000001"/></object>
        <object type="Cache" cpuset="0x00000002" depth="3"><object type="PU" os_index="1" cpuset="0x00000002"/></object>
      </object>
    </object>
    <object type="NUMANode" os_index="8" cpuset="0x0000000c">
      <object type="Socket" os_index="1" cpuset="0x0000000c">
        <object type="Cache" cpuset="0x00000004" depth="2"><object type="PU" os_index="2" cpuset="0x00000004"/></object>
        <object type="Cache" cpuset="0x00000008" depth="2"><object type="PU" os_index="3" cpuset="0x00000008"/></object>
      </object>
      <object type="PCIDev" pci_busid="0035:03:00.0" pci_type="0302 [10de:1db1] [0000:0000] 00"/>
    </object>
  </object>
</topology>
