import '../../examples/recipes/checkout-test.js';
