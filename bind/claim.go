package bind

import "slices"

// A Claim is what some ranks hold. It names kernel CPUs and PCI addresses, which
// mean the same to every process; GPU indices do not.
type Claim struct {
	Owner string // for people
	CPUs  Set
	GPUs  []string // a key for each rank on each GPU
	Leads []string // of those, each rank's device 0
}

// ClaimOf returns what ranks with these rows hold.
func ClaimOf(rows ...Rank) Claim {
	return Together(Mapped(rows, func(row Rank) Claim {
		keys := Keys(row.GPUs)
		return Claim{CPUs: row.CPUs, GPUs: keys, Leads: keys[:min(1, len(keys))]}
	})...)
}

// Together joins claims.
func Together(claims ...Claim) (all Claim) {
	for _, c := range claims {
		all.GPUs, all.Leads = append(all.GPUs, c.GPUs...), append(all.Leads, c.Leads...)
	}
	all.CPUs = UnionOf(Mapped(claims, func(c Claim) Set { return c.CPUs })...)
	return all
}

// Distinct returns the claim with each GPU once.
func (c Claim) Distinct() Claim {
	c.GPUs = slices.Compact(slices.Sorted(slices.Values(c.GPUs)))
	return c
}

// HasGPU reports whether the claim holds the GPU with a key.
func (c Claim) HasGPU(key string) bool { return slices.Contains(c.GPUs, key) }

// Minus returns what is in the claim, but not in the other.
func (c Claim) Minus(other Claim) Claim {
	outside := func(key string) bool { return !other.HasGPU(key) }
	return Claim{c.Owner, c.CPUs.Minus(other.CPUs), Filter(c.GPUs, outside), Filter(c.Leads, outside)}
}

// Overlaps reports whether two claims have a CPU or a GPU in common.
func (c Claim) Overlaps(other Claim) bool {
	return len(c.CPUs.Intersect(other.CPUs)) > 0 || slices.ContainsFunc(c.Distinct().GPUs, other.HasGPU)
}

// DescribeClaims words what other launches hold, with the GPUs as a list names them.
func DescribeClaims(held []Claim, list []GPU) string {
	return Few(held, func(claim Claim) string {
		what := Named("CPU", claim.CPUs)
		if named := Filter(list, func(g GPU) bool { return claim.HasGPU(g.Key()) }); len(named) > 0 {
			what += " and " + NameGPUs(named)
		}
		return what + ", held by " + claim.Owner
	})
}
