"""The feature edit distance between strings of 100 phones, from text to distance, beside PanPhon."""

import random

from panphon.distance import Distance
from timing import race, show

from zipa.scoring.score import Comparison

PHONES = "p t k b d ɡ m n ŋ s ʃ z f v l r j w a e i o u ə ɛ ɔ pʰ tʰ kʷ aː ẽ n̩".split()
OUR_PAIRS, PEER_PAIRS = 20_000, 20


def main() -> None:
    random.seed(0)
    said = [random.choices(PHONES, k=100) for _ in range(OUR_PAIRS)]
    heard = [[random.choice(PHONES) if random.random() < 0.2 else phone for phone in phones] for phones in said]
    references, hypotheses = ({str(i): "".join(phones) for i, phones in enumerate(side)} for side in (said, heard))
    few = [(references[str(i)], hypotheses[str(i)]) for i in range(PEER_PAIRS)]
    panphon = Distance()
    protocols = {
        protocol: lambda protocol=protocol: Comparison(references, hypotheses, protocol).feature_distances
        for protocol in ("default", "zipa", "prism")
    }
    times = race({**protocols, "PanPhon": lambda: [panphon.feature_edit_distance(*pair) for pair in few]}, rounds=3)
    for protocol in protocols:
        rates = {"zipa": OUR_PAIRS / times[protocol], "PanPhon": PEER_PAIRS / times["PanPhon"]}
        show(f"feature edit distance, protocol {protocol}", "pairs/s", rates)


if __name__ == "__main__":
    main()
