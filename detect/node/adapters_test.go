package node_test

import (
	"fmt"
	"testing"

	"rankbind/bind"
	"rankbind/detect/node"
	"rankbind/internal/faketree"
)

func TestOnlyAdaptersThatCanBeOpenedCountAndEachOnce(t *testing.T) {
	// mlx5_0 is on 0000:21:00.0, and has four virtual functions, mlx5_2 to mlx5_5. mlx5_1 has none.
	for want, given := range map[string]bind.Set{"mlx5_1,mlx5_0": {0, 1, 2, 3, 4, 5}, "mlx5_1": {1}, "mlx5_1,mlx5_3": {1, 3}, "": nil} {
		tree := faketree.Machine{Sockets: 1, NUMA: 1, Cores: 2, Vendor: bind.NVIDIA, GPUs: []int{0, 0}, Adapters: 1}.Tree()
		tree.AddFunctions("mlx5_0", 2, 4)
		for _, n := range given {
			tree[fmt.Sprint("dev/infiniband/uverbs", n)] = ""
		}
		for n := range bind.Sequence(6) {
			if !given.Has(n) {
				tree.Remove(fmt.Sprint("dev/infiniband/uverbs", n))
			}
		}
		dir := t.TempDir()
		if err := tree.Write(dir); err != nil {
			t.Fatal(err)
		}
		machine, err := node.Load(dir, node.Everything)
		if got := bind.AdapterNames(bind.Fastest(machine.Adapters)); err != nil || got != want {
			t.Errorf("with the files %s: got %q, %v", given, got, err)
		}
	}
}
