package render

import (
	"testing"

	"rankbind/bind"
)

func TestSlurmTakesSeveralGPUsAsAMask(t *testing.T) {
	plan := &bind.Plan{Ranks: []bind.Rank{
		{CPUs: bind.Set{0}, GPUs: []bind.GPU{{Index: 2}, {Index: 3}}},
		{CPUs: bind.Set{4, 5}, GPUs: []bind.GPU{{Index: 0}}},
	}}
	if got := Slurm(plan).Text; got != "--ntasks-per-node=2 --cpu-bind=mask_cpu:0x1,0x30 --gpu-bind=mask_gpu:0xc,0x1" {
		t.Error(got)
	}
}

func TestARankfileCountsOnlyTheCoresOfTheCpuset(t *testing.T) {
	node := &bind.Node{NUMA: []bind.NUMANode{{}}}
	for cpu := range 8 {
		node.Cores = append(node.Cores, bind.Core{CPUs: bind.Set{cpu}})
	}
	if err := node.Finish(); err != nil {
		t.Fatal(err)
	}
	plan := &bind.Plan{Ranks: []bind.Rank{{CPUs: bind.Set{2, 3}}, {CPUs: bind.Set{6}}}}
	if got := Rankfile(node, bind.Set{2, 3, 6, 7}, plan).Text; got != "rank 0=localhost slot=0-1\nrank 1=localhost slot=2" {
		t.Error(got)
	}
}
