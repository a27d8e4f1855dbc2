package show

// Unclaimed prints the answer of podsweep unclaim.
func Unclaimed(o Output, pods int) error {
	if o.Format.Structured() {
		return encode(o.Stdout, o.Format, struct {
			Pods int `json:"pods"`
		}{pods})
	}
	Say(o.Stdout, "Gave back the claims on %s.", Count(pods, "pod"))
	return nil
}
