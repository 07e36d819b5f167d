"""Reproduces two papers through the HTTP API: `make papers`, or `make papers DATA=folder`.

`published/` holds the figures that the papers print, and they are their authors':

- Tables 2 and 3 of Yiqun Zhang and Houbiao Li, "A new distance measurement and its application in
  K-Means Algorithm".
- Tables 4 to 9 of Nadia Farhanaz Azam and Herna L. Viktor, "A Comparative Evaluation of Proximity
  Measures for Spectral Clustering", KDIR 2011.

Each paper's module reruns every figure twice: under the paper's protocol, and under one fixed
protocol in which no choice looks at the classes. `lab` is the client, and `figures` the tables.
"""
