"""From imagery to debris: the plan, its blocks and their stitching."""
