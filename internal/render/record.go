package render

import (
	"encoding/json"

	"rankbind/bind"
	"rankbind/bind/limits"
	"rankbind/bind/tell"
)

// A Record is one rank's binding, and its place in the job, as JSON.
type Record struct {
	Rank
	Launcher  string `json:"launcher"`
	LocalSize int    `json:"local_size"`
	Host      string `json:"host"`
	WorldRank int    `json:"world_rank"`
	WorldSize int    `json:"world_size"`
	Job       string `json:"job"`
	Launch    string `json:"launch"`
}

// NewRecord prepares a rank for JSON.
func NewRecord(rank *tell.Rank) Record {
	j := rank.Job
	r := Record{Rank: NewRank(rank.Number, rank.Row, rank.Variables()), Launcher: j.Launcher, LocalSize: rank.Of, Host: j.Host}
	r.WorldRank, r.WorldSize = j.World()
	r.Job, r.Launch = j.Names()
	for i, gpu := range rank.Row.GPUs {
		at := bind.Position(rank.GPUs.List.GPUs, gpu.Key())
		if rank.GPUs.Visibility == limits.Keep {
			at = -1
		}
		if at != gpu.Index {
			r.GPUs[i].Position = &at
		}
	}
	return r
}

// Line is the record on one line.
func (r Record) Line() string {
	text, _ := json.Marshal(r) // it holds only strings and numbers
	return string(text) + "\n"
}
