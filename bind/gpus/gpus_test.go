package gpus

import (
	"slices"
	"strings"
	"testing"

	"rankbind/bind"
	"rankbind/bind/snapshot"
	"rankbind/detect/node"
)

// FuzzLists checks that, whatever lists were inherited, the variables written
// for a GPU make the runtime see that GPU and no other.
func FuzzLists(f *testing.F) {
	var nodes []*bind.Node
	for _, name := range []string{"polaris", "frontier", "aurora"} {
		n, err := node.Load(name, node.Needs{})
		if err != nil {
			f.Fatal(err)
		}
		nodes = append(nodes, n)
	}
	for _, list := range []string{"", "3,1", "0,2,-1,1", "1,1", "010,0x2", "MIG-a,GPU-b", "0.1,5", " 2 , 3,"} {
		f.Add(list, "1,0", "FLAT")
		f.Add(list, list, composite)
	}
	f.Fuzz(func(t *testing.T, first, second, hierarchy string) {
		env := snapshot.Env{CUDADevices: first, ROCrDevices: first, zeMask: first, HIPDevices: second, zeHierarchy: hierarchy}
		for _, n := range nodes {
			list := Visible(n, env)
			for _, gpu := range list.GPUs {
				changes := snapshot.Changes{}
				list.Export([]bind.GPU{gpu}, changes)
				after := env.With(changes)
				if seen := Visible(n, after).GPUs; !slices.EqualFunc(seen, []bind.GPU{gpu}, func(a, b bind.GPU) bool { return a.Key() == b.Key() }) {
					t.Errorf("%v shows %+v, not %+v", after, seen, gpu)
				}
			}
		}
	})
}

// These are as CUDA 13.0 reads them.
func TestOddListsMeanWhatTheyMeanToCUDA(t *testing.T) {
	const uuid = "GPU-e80c8f33-55f5-55d2-18b7-64563f748393"
	n := &bind.Node{GPUs: []bind.Device{{Vendor: bind.NVIDIA, UUID: uuid}, {Vendor: bind.NVIDIA, UUID: "GPU-e9"}}}
	for list, want := range map[string]string{
		"+0": "0", "-0": "0", "01,0": "1,0", "0x1": "0 warns", "1abc": "1 warns", "0;1": "0 warns", "0 1": "0 warns", "0-3": "0 warns", "1.5,0": "1,0 warns", "0_1": "0 warns",
		"GPU-e80c8f3355f555d218b764563f748393": uuid, uuid + "xyz": uuid, "GPU-e80c": "GPU-e80c", "GPU-e": " warns", "gpu-e80c": " warns", "x0": " warns", "-1": "",
	} {
		seen := Visible(n, snapshot.Env{CUDADevices: list})
		if got := Tokens(seen.GPUs) + strings.Repeat(" warns", len(seen.Warnings)); got != want {
			t.Errorf("%s: got %q, want %q", list, got, want)
		}
	}
}
