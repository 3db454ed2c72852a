"""A discrete judge against the verifier, on one patch.

The patch mends the case that the issue shows, and forgets the empty list. The judge keeps one label
of each reading. The verifier also keeps the doubt in the probabilities of the others.

python -m examples.one_patch
"""

import finegrade

ISSUE = """\
median([1, 2, 3, 4]) returns 3. For an even number of values it should return the mean of the two in
the middle, here 2.5. For an empty list it should raise ValueError."""
PATCH = """\
--- a/stats.py
+++ b/stats.py
@@ -1,3 +1,6 @@
 def median(values):
     ordered = sorted(values)
-    return ordered[len(ordered) // 2]
+    middle = len(ordered) // 2
+    if len(ordered) % 2:
+        return ordered[middle]
+    return (ordered[middle - 1] + ordered[middle]) / 2
"""


def main() -> None:
    # With a cache, both read-outs come from the same readings, and the second costs nothing.
    verifier = finegrade.Verifier(criteria="code", cache=True)
    judged = verifier.score(ISSUE, PATCH, readout="discrete")
    verified = verifier.score(ISSUE, PATCH)

    for reading in verified.readings:
        print(f"{reading.criterion}: {reading.prompt.splitlines()[-1]}")
        for found in reading.distributions:
            likeliest = sorted(found.probabilities.items(), key=lambda pair: -pair[1])[:3]
            shares = ", ".join(f"{label} {share:.0%}" for label, share in likeliest)
            print(f"  the judge says {found.label}; the verifier sees {shares}")
    print(f"judge     {judged.value:.4f}")
    print(f"verifier  {verified.value:.4f}")


if __name__ == "__main__":
    main()
