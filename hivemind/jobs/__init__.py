"""One job over many machines. This file imports nothing, so that each job pays only for itself.

spread, pacing          who does which task: the one way in which every job below uses the fleet
batch, prompts, rows    many prompts, from a file to a file
reading, passages       material that fits no context
verify, copies          attempts at a task, each in a copy of the project, until a command passes
experts, library        notes on a library, and answers from them
"""
