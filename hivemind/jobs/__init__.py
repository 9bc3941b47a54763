"""One job over many machines. This file imports nothing, so that each job pays only for itself.

spread, pacing          who does which task: the one way in which every job below uses the fleet
batch, prompts, rows    many prompts, from a file to a file
reading, passages       material that fits no context
verify, attempts        attempts at a task, until a command passes
copies, redirect        the copy of the project that each works in; changes is what it did there
scratch                 a folder that outlasts no job
experts, library        notes on a library; consult answers from them
"""
