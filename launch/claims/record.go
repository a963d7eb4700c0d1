package claims

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/detect/proc"
)

// A Record is a launch's published plan. It names kernel CPUs and PCI
// addresses, which mean the same to every process; GPU indices do not.
type Record struct {
	Request   string // a digest of what the first rank asked for
	List      string // a digest of the GPUs that it could see
	CoresHeld bool   // another launch had some of these cores already
	Rows      []Row

	members []proc.ID // the ranks that have started
}

// A Row is one rank's part of a Record.
type Row struct {
	CPUs    bind.Set
	Threads int
	GPUs    []string
}

const (
	header = "rankbind-claim 1"
	footer = "members"
)

var errDamaged = errors.New("the launch's record is damaged")

// String gives a header line, a line for each rank, and a footer. Each rank
// that starts then appends a line of its own.
func (r *Record) String() string {
	var text strings.Builder
	text.WriteString(header + " " + r.Request + " " + r.List + " " + strconv.FormatBool(r.CoresHeld) + "\n")
	for _, row := range r.Rows {
		text.WriteString(strings.Join(append([]string{row.CPUs.String(), strconv.Itoa(row.Threads)}, row.GPUs...), "\t") + "\n")
	}
	text.WriteString(footer + "\n")
	for _, member := range r.members {
		text.WriteString(member.String() + "\n")
	}
	return text.String()
}

func parseRecord(text string) (*Record, error) {
	body, members, whole := strings.Cut(text, "\n"+footer+"\n")
	lines := strings.Split(body, "\n")
	rest, ours := strings.CutPrefix(lines[0], header)
	fields := strings.Fields(rest)
	if !whole || !ours || len(fields) != 3 || len(lines) > 1+bind.RankLimit.Max {
		return nil, errDamaged
	}
	r := &Record{Request: fields[0], List: fields[1], CoresHeld: fields[2] == "true"}
	parsed, total := map[string]bind.Set{}, 0 // floating ranks repeat long lists
	for _, line := range lines[1:] {
		fields := strings.Split(line, "\t")
		if len(fields) < 2 {
			return nil, errDamaged
		}
		if parsed[fields[0]] == nil {
			cpus, err := bind.CPULimit.Set(fields[0])
			if total += len(cpus); err != nil || len(cpus) == 0 || total > 16*bind.RankLimit.Max {
				return nil, errDamaged
			}
			parsed[fields[0]] = cpus
		}
		threads, err := bind.CPULimit.Count(fields[1])
		if err != nil || threads == 0 {
			return nil, errDamaged
		}
		r.Rows = append(r.Rows, Row{parsed[fields[0]], threads, fields[2:]})
	}
	for line := range strings.Lines(members) {
		if id, valid := proc.ParseID(strings.TrimSpace(line)); valid {
			r.members = append(r.members, id)
		}
	}
	return r, nil
}

// claim is what the record holds against other launches.
func (r *Record) claim(owner string) bind.Claim {
	claim := bind.Claim{Owner: owner}
	var cpus []int
	for i, row := range r.Rows {
		if i == 0 || !slices.Equal(row.CPUs, r.Rows[i-1].CPUs) {
			cpus = append(cpus, row.CPUs...)
		}
		claim.GPUs = append(claim.GPUs, row.GPUs...)
	}
	claim.CPUs = bind.NewSet(cpus...)
	return claim
}
