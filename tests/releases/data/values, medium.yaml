size: medium
labels: {from: file}
