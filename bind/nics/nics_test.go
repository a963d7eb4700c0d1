package nics

import (
	"fmt"
	"testing"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

func TestWhatUCXIsTold(t *testing.T) {
	node := &bind.Node{Adapters: []bind.Adapter{
		{Name: "mlx5_0", Fabric: bind.InfiniBand, Rate: 200, Ports: bind.Set{1, 2}},
		{Name: "mlx5_1", Fabric: bind.InfiniBand, Rate: 200, Ports: bind.Set{1}},
		{Name: "mlx5_2", Fabric: bind.InfiniBand},
	}}
	for inherited, want := range map[string]string{
		"":                      "mlx5_0:1,mlx5_0:2,mlx5_1:1",
		"all":                   "mlx5_0:1,mlx5_0:2,mlx5_1:1",
		"mlx5_0:2":              "mlx5_0:2",
		" mlx5_1:1, eth0,":      "mlx5_1:1,eth0",
		"mlx5_[1-9]:1":          "mlx5_1:1",
		"mlx5_0:[2-3],eth[0-1]": "mlx5_0:2,eth[0-1]",
		"^mlx5_[1-2]":           "mlx5_0:1,mlx5_0:2",
		"^mlx5_0:1":             "mlx5_1:1",
		"mlx5_2:1":              "mlx5_2:1", // an empty list would leave no network at all
		"mlx5_7:1":              `UCX_NET_DEVICES: the node has no adapter "mlx5_7:1"; it has mlx5_0,mlx5_1,mlx5_2`,
	} {
		env, changes := snapshot.Env{ucxDevices: inherited}, snapshot.Changes{}
		pool, err := Pool(node, env, nil)
		Export(pool, nil, env, changes)
		got := env.With(changes)[ucxDevices]
		if err != nil {
			got = fmt.Sprint(err)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", inherited, got, want)
		}
	}
}

func TestADerivedListStaysMarkedAsDerived(t *testing.T) {
	env, changes := snapshot.Env{ucxDevices: "mlx5_0:1", ucxDerived: "mlx5_0:1"}, snapshot.Changes{}
	Export([]bind.Adapter{{Name: "mlx5_3", Fabric: bind.InfiniBand, Ports: bind.Set{1}}}, nil, env, changes)
	if after := env.With(changes); after[ucxDevices] != "mlx5_3:1" || !Derived(after) {
		t.Errorf("got %v", after)
	}
}
