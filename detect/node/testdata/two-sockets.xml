<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x000000ff" allowed_cpuset="0x0000007f" nodeset="0x00000007">
    <object type="Package" os_index="0" cpuset="0x00000033" nodeset="0x00000005">
      <info name="CPUModel" value="Made-up CPU"/>
      <object type="NUMANode" os_index="2" cpuset="0x00000033" nodeset="0x00000004" subtype="HBM"/>
      <object type="NUMANode" os_index="0" cpuset="0x00000033" nodeset="0x00000001"/>
      <object type="L3Cache" cpuset="0x00000011" depth="3">
        <object type="Core" cpuset="0x00000011">
          <object type="PU" os_index="0" cpuset="0x00000001"/>
          <object type="PU" os_index="4" cpuset="0x00000010"/>
        </object>
      </object>
      <object type="L3Cache" cpuset="0x00000022" depth="3">
        <object type="Core" cpuset="0x00000022">
          <object type="PU" os_index="1" cpuset="0x00000002"/>
          <object type="PU" os_index="5" cpuset="0x00000020"/>
        </object>
      </object>
      <object type="Bridge" bridge_type="0-1">
        <object type="PCIDev" pci_busid="0000:02:00.0" pci_type="0300 [1a03:2000] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:03:00.0" pci_type="0680 [10de:1af1] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:63:00.0" pci_type="1200 [1002:74a0] [0000:0000] 00">
          <object type="OSDev" name="rsmi1"><info name="GPUModel" value="Made-up APU"/></object>
          <object type="OSDev" name="rsmi2"/>
        </object>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x000000cc" nodeset="0x00000002">
      <object type="NUMANode" os_index="1" cpuset="0x000000cc" nodeset="0x00000002"/>
      <object type="Core" cpuset="0x00000044">
        <object type="PU" os_index="2" cpuset="0x00000004"/>
        <object type="PU" os_index="6" cpuset="0x00000040"/>
      </object>
      <object type="Core" cpuset="0x00000088">
        <object type="PU" os_index="3" cpuset="0x00000008"/>
        <object type="PU" os_index="7" cpuset="0x00000080"/>
      </object>
      <object type="PCIDev" pci_busid="0000:83:00.0" pci_type="0380 [1002:66a1] [0000:0000] 00">
        <object type="OSDev" name="rsmi0"/>
      </object>
      <object type="PCIDev" pci_busid="0000:9a:00.0" pci_type="0380 [8086:0bd6] [0000:0000] 00">
        <object type="OSDev" name="ze0">
          <object type="OSDev" name="ze0.0"/>
          <object type="OSDev" name="ze0.1"/>
        </object>
      </object>
    </object>
    <object type="PCIDev" pci_busid="10000:01:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00"/>
  </object>
  <distances2 type="NUMANode" nbobjs="3" kind="5" name="NUMALatency" indexing="os">
    <indexes length="6">0 1 2 </indexes>
    <u64values length="27">10 21 13 21 10 23 13 23 10 </u64values>
  </distances2>
  <cpukind cpuset="0x00000088"><info name="CoreType" value="IntelAtom"/></cpukind>
</topology>
