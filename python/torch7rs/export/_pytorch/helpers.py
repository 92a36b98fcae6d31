"""Source for what PyTorch lacks. `model.py` gets the pieces that its model needs."""

HELPERS = {
    "flat": '''
def flat(result):
    """The output of an LSTM and both parts of its last state."""
    output, (h, c) = result
    return output, h, c
''',
    "max_unpool": '''
def max_unpool(x, indices, size):
    """Planes of zeros, with each element where the pooling found its maximum."""
    planes = x.new_zeros(*x.shape[:2], *size).flatten(2)
    return planes.scatter(2, indices.flatten(2), x.flatten(2)).unflatten(2, size)
''',
    "scan": '''
def scan(step, state, sequences, *shared):
    """Run `step` along the sequences. Returns the last state, then the outputs."""
    outputs = []
    for inputs in zip(*sequences, strict=True):
        results = step(*state, *inputs, *shared)
        state = results[: len(state)]
        outputs.append(results[len(state) :])
    return *state, *map(torch.stack, zip(*outputs, strict=True))
''',
    "ResetFirstGRU": '''
class ResetFirstGRU(nn.GRU):
    """The original GRU, which resets the state before multiplying it, not after."""

    def forward(self, x, state=None):
        x = x.transpose(0, 1) if self.batch_first else x
        if state is None:
            state = x.new_zeros(len(self.all_weights), x.size(1), self.hidden_size)
        ways = [self.sweep(x, state[0], *self.all_weights[0])]
        last = [ways[0][-1]]
        if self.bidirectional:
            ways.append(self.sweep(x.flip(0), state[1], *self.all_weights[1]).flip(0))
            last.append(ways[1][0])
        output = torch.cat(ways, dim=2)
        return output.transpose(0, 1) if self.batch_first else output, torch.stack(last)

    def sweep(self, x, h, w_ih, w_hh, b_ih, b_hh):
        n, outputs = 2 * self.hidden_size, []
        for step in F.linear(x, w_ih, b_ih) + b_hh:
            gates = torch.sigmoid(step[:, :n] + F.linear(h, w_hh[:n]))
            reset, update = gates.chunk(2, dim=1)
            candidate = torch.tanh(step[:, n:] + F.linear(reset * h, w_hh[n:]))
            h = torch.lerp(candidate, h, update)
            outputs.append(h)
        return torch.stack(outputs)
''',
}
