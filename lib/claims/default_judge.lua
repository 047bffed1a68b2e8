---The judge that is used where no `--nli` is given. `warrant claims tune` writes a copy of this file into the workspace
---when it has made a better checker. Delete that copy to go back to the shipped one.

return { name = "data/claims/checker-1" }
